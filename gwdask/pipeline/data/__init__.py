"""From files, GWOSC or a simulation to whitened strain, which every search reads."""
