"""The decision, made the same way at an edge, at the controller and in `rule explain`."""
