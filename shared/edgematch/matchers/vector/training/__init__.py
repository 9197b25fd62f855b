"""From a table of people's vectors to a calibrated model, on scikit-learn. An edge never imports this."""
