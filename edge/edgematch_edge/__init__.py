"""The edge daemon: decides alone from its cache, and journals every decision."""
