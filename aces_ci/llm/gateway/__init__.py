"""The gateway through which a harness in a sandbox reaches its model."""
