"""The agents that attempt cases. Each gives an ATIF trajectory."""
