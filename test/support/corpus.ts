/** The folder of public test data. */
export const CORPUS = process.env.LONGHAUL_CORPUS ?? '../shared/data';
