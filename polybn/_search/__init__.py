"""What comes before a proof, whichever engine gives it: splitting the problem, and finding a good network."""
