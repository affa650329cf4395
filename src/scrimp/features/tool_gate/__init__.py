"""Keep the definitions of unlikely tools out of the prompt until the model asks for them."""
