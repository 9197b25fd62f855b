"""The log's proofs: hash chains signed by their writers, inside a Merkle tree with signed checkpoints."""
