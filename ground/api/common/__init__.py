"""What commands of all kinds share: their arguments, their outputs and their processes."""
