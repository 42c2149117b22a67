lockstep_ship(lib/lockstep/agents *.py)
