# The module finds liblockstep_probe.so from its own place.
lockstep_ship(lib/lockstep/python *.py)
