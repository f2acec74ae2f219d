-- Temporal's two databases, beside Longhaul's own.
CREATE DATABASE temporal;
CREATE DATABASE temporal_visibility;
