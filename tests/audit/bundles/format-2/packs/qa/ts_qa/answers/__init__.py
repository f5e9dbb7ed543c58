"""Finding the answer in a reply. Nothing here sees an item's target, so nothing can lean towards it."""
