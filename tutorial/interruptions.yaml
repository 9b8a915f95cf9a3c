# A print shop. Express orders take the press from standard ones, which carry on later where they
# stopped. A fire drill closes the press for ten minutes and interrupts every order.
#
#     cimba run tutorial/interruptions.yaml
simulation: {sim_id: PrintShop, random_seed: 11}

resources:
  press: {queue: priority, preempt: true}

services:
  printing: {dist: triangular, low: 3 min, mode: 5 min, high: 10 min}

arrivals:
  standard: {dist: exponential, rate: 0.0016, spawn: print_order, attributes: {rank: 1}}
  express: {dist: exponential, rate: 0.0005, spawn: print_order, attributes: {rank: 0}}

tasks:
  print_order:
    service: printing
    resource: press
    priority: attr.rank # the lower number wins
    on_interrupt: resume
    payload: {step: printed}
    attributes: [rank]

scenario:
  - {at: 120 min, path: PrintShop.resources.press.current_cap, value: 0}
  - {at: 120 min, interrupt: {task: print_order, cause: fire drill}}
  - {at: 130 min, path: PrintShop.resources.press.current_cap, value: 1}

run: {until: 8 h}
