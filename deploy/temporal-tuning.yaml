# Temporal's dynamic config, as the embedded stack sets it. Longhaul works without it, with slower steps.
history.transferProcessorMaxPollRPS: [{ value: 10000 }]
system.enableActivityEagerExecution: [{ value: true }]
history.timerProcessorMaxTimeShift: [{ value: 10ms }]
history.workflowIdReuseMinimalInterval: [{ value: 0s }]
