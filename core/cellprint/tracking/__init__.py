"""The Tracker: one partition of the feed in, matches, profiles and presence out."""
