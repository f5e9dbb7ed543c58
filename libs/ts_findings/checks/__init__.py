"""One module for each subject. A check takes the `Evidence`, and yields findings and suspicions."""
