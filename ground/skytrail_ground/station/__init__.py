"""The live station at the foot of the course, and the nodes that run beside its cameras."""
