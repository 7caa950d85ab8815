//! What is right: the world, the machines, the properties and the search.
