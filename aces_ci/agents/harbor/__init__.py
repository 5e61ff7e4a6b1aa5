"""Harbor's agents and backends: its tasks, the process that runs a trial, and sealing its Docker backend."""
