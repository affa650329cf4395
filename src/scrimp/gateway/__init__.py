"""The proxy as a team's gateway: tokens, budgets, workers, and what an operator watches."""
