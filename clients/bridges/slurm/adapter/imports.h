// Puts other functions in the place of those that a plugin calls. Preloading cannot do that for the
// functions of slurmctld itself, whose own come first.
#pragma once

struct link_map;

// Where the plugin keeps the address of an imported function, made writable; or null.
void** PlaceOfImport(const struct link_map* plugin, const char* name);
