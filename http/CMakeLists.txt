lockstep_library(http PUBLIC lockstep::core PRIVATE CURL::libcurl PkgConfig::microhttpd)
