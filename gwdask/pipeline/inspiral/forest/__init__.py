"""The random forest that scores each detector's triggers."""
