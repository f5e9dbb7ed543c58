"""What the figures are. Plans and cards are checked against them, so a kind imports numpy late."""
