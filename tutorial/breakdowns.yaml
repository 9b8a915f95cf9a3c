# A bakery's oven fails about every six hours. A failure spoils the trays inside, so their bakes
# start again. In the long run it is down for 20 of every 380 minutes: an availability of 0.947.
#
#     cimba run tutorial/breakdowns.yaml --replications 20
simulation: {sim_id: Bakery, random_seed: 5}

resources:
  oven:
    current_cap: 3
    breakdown:
      time_to_failure: {dist: gamma, shape: 2, scale: 3 h}
      repair: {dist: uniform, low: 10 min, high: 30 min}
      work: interrupt

services:
  baking: {dist: normal, mean: 25 min, std: 2 min}

arrivals:
  trays: {dist: uniform, low: 5 min, high: 18 min, spawn: bake}

tasks:
  bake: {service: baking, resource: oven, on_interrupt: restart, payload: {step: baked}}

run: {until: 4 weeks}
