"""The central log: taking in journals, and answering questions about them."""
