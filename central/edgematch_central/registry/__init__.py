"""What the controller knows and changes: people, edges, operators and policy."""
