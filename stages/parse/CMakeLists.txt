target_sources(lockstep_stages PRIVATE
  batch_parser.cpp byte_source.cpp card_reader.cpp chrome_trace.cpp classify.cpp document.cpp
  flight_recorder.cpp job_log.cpp json_text.cpp kineto.cpp kineto_calls.cpp kineto_header.cpp pickle.cpp
  reader.cpp salvage.cpp trace_builder.cpp window.cpp)
