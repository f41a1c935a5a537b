"""How each library does the work, in its fastest ordinary way.

A driver has a function for each of its workloads. The function takes a task from `tasks.py`, does what a program would
do once, such as making a client, and returns the part to time. That part returns the call's arguments, or an agent's
last text. Agent modules are imported where they are used, so that a cold start does not pay for them.
"""

API_KEY = "test"
# More than an agent needs, whether its library counts requests or graph nodes.
STEP_LIMIT = 200
