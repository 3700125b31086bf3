"""Liu and Zhang's ADHDP, with neural networks."""
