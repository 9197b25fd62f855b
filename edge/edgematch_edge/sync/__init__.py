"""The link to the controller: changes down, journal up. No decision waits for any of it."""
