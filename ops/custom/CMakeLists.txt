target_sources(tenon_ops PRIVATE kernel.cpp programs.cpp schema.cpp signature.cpp)
