"""Find requests, replies and errors in what programs print. Nothing in it is ever evaluated."""
