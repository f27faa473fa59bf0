"""From all searches' candidates to one list of events, a report and exports."""
