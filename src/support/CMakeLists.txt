vyre_library(support fmt::fmt Threads::Threads)
