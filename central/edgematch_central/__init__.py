"""The controller: the only writer of people and policy, and the keeper of the log."""
