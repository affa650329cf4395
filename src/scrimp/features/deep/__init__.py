"""`deep`: bolder cuts than the default makes. They hide text that the model may want, and fetch back."""
