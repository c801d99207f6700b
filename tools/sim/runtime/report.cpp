// Each process leaves its sections as files in OMF_SIM_REPORT_DIR, for omf-sim to merge.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "omf_sim/runtime.h"

namespace omf_sim {
namespace {

struct Section {
  std::string name;
  std::function<std::string()> json_object;
  std::string path;
  pid_t owner;  // a forked child would repeat its parent's counts
};

void write_section(int, void* argument) {
  Section& section = *static_cast<Section*>(argument);
  if (section.owner != getpid()) return;
  const int file = mkstemp(section.path.data());
  if (file < 0) return;  // the command has ended, and omf-sim has written its report
  close(file);
  std::ofstream(section.path) << "{\"" << section.name << "\": " << section.json_object() << "}";
  std::rename(section.path.c_str(), (section.path + ".json").c_str());
}

}  // namespace

void add_report_section(const char* section, std::function<std::string()> json_object) {
  const char* folder = std::getenv("OMF_SIM_REPORT_DIR");
  if (!folder) return;
  on_exit(write_section,
          new Section{section, std::move(json_object), std::string(folder) + "/XXXXXX", getpid()});
}

}  // namespace omf_sim
