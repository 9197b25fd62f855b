"""Biometric verification at the edge: the library behind both daemons and the command line.

Programs use `edgematch.sensor_client.Sensor` beside an edge, and
`edgematch.operator_client.Operator` to run the fleet.
"""
