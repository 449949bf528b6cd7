tenon_add_test(schemas_test
  SOURCES autocast_test.cpp defaults_test.cpp inference_test.cpp numbers_test.cpp options_test.cpp
          refusals_test.cpp tensor_test.cpp wrapper_test.cpp
  LIBRARIES Tenon::ops Tenon::sim_api tenon_count_allocations
  NEEDS tenon_host tenon_minimal tenon_sim)
