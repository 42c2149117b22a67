configure_file(openai_agent.py ${PROJECT_BINARY_DIR}/lib/lockstep/agents/openai_agent.py COPYONLY)
