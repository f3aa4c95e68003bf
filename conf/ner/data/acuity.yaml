# @package _global_
# Simulated eye-clinic notes at two sites, us and uk. The simulator's keys are under data.simulator.
data:
  kind: acuity
