"""batchloop-lab: studies that are made of runs, and the analysis of their results."""
