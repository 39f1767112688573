#include "simcore/formats/platforms/platform_reader.h"

#include <algorithm>
#include <cmath>
#include <pugixml.hpp>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "simcore/base/limits.h"
#include "simcore/formats/platforms/cluster_reader.h"
#include "simcore/formats/platforms/platform_hosts.h"
#include "simcore/formats/platforms/platform_master.h"
#include "simcore/formats/platforms/platform_routers.h"
#include "simcore/formats/platforms/platform_wattages.h"
#include "simcore/formats/platforms/slurm_conf.h"
#include "simcore/formats/platforms/slurm_machine.h"
#include "simcore/formats/platforms/topology_reader.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/ids.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// Of SimGrid's settings, only these bear on our model. Others could load code or write files.
constexpr std::string_view kWindowSetting = "network/TCP-gamma";
constexpr std::string_view kSettings[] = {kWindowSetting, "network/loopback-bw",
                                          "network/loopback-lat"};

// Attributes whose values SimGrid wants in capitals.
constexpr std::string_view kUpperCaseAttributes[] = {
    "topology", "sharing_policy", "symmetrical", "bb_sharing_policy", "direction", "kind"};
constexpr std::string_view kZoneRoutings[] = {"Full",    "Floyd",   "Dijkstra", "DijkstraCache",
                                              "Cluster", "Vivaldi", "None",     "Wifi"};

template <typename Words>
bool Has(const Words& words, std::string_view word) {
  return std::find(std::begin(words), std::end(words), word) != std::end(words);
}

std::string Escape(const std::string& text) {
  return absl::StrReplaceAll(text,
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

// Whether the file has one of our topologies in JSON, and not a SimGrid platform in XML.
bool IsTopology(const InputFile& file) {
  const size_t first = file.content.find_first_not_of(" \t\r\n");
  return first != std::string::npos && (file.content[first] == '{' || file.content[first] == '/');
}

pugi::xml_parse_result Parse(const InputFile& file, pugi::xml_document& document) {
  const pugi::xml_parse_result parsed = document.load_buffer(
      file.content.data(), file.content.size(), pugi::parse_default, pugi::encoding_utf8);
  if (parsed.status == pugi::status_out_of_memory) throw std::bad_alloc();
  return parsed;
}

bool NamesTraceFile(pugi::xml_attribute attribute) {
  const std::string_view name = attribute.name();
  return (name == "file" || name.ends_with("_file")) && *attribute.value() != '\0';
}

// Checks the document and writes it again in the one form that SimGrid's parser is sure to take.
class Reader {
 public:
  Reader(const InputFile& file, InputSource& source, Findings& findings, PlatformSpec& spec)
      : file_(file), source_(source), findings_(findings), spec_(spec) {}

  absl::Status Read() {
    spec_.file = file_.name;
    pugi::xml_document document;
    const pugi::xml_parse_result parsed = Parse(file_, document);
    if (!parsed) {
      return BadInput("{}:{}: expected a SimGrid platform in XML{}: {}", file_.name,
                      LineAt(parsed.offset),
                      document.first_child().empty() ? ", a slurm.conf, or a machine in JSON" : "",
                      parsed.description());
    }
    const pugi::xml_node root = document.document_element();
    if (std::string_view(root.name()) != "platform") {
      return At(root, BadInput("expected <platform>, found <{}>", root.name()));
    }
    Amend(root);
    WriteLine(root, "<?xml version='1.0'?>");
    WriteLine(root, R"(<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">)");
    RETURN_IF_ERROR(Copy(root, 0));
    KeepUntouchedClusters();
    TraceRoutesToAddedRouters();
    return absl::OkStatus();
  }

 private:
  // Changes the document where it means something that SimGrid would refuse or read otherwise. The
  // stored platform then says it outright, and keeps its meaning when these rules change.
  void Amend(pugi::xml_node root) {
    const auto warn = [this](pugi::xml_node node, const std::string& warning) {
      findings_.Warn(fmt::format("{}: {}", Where(node), warning));
    };
    const std::vector<HostTag> hosts = ListHostTags(root);
    MarkMaster(hosts, warn);
    MatchSpeedsToWattages(hosts, warn);
    zones_with_added_routers_ = AddMissingRouters(root, hosts, warn);
    ExpandCabinetsWithProperties(hosts);
  }

  // Offsets mostly rise, so counting goes on from the last one.
  uint32_t LineAt(ptrdiff_t offset) {
    if (offset < 0) return line_;  // a tag that Amend has added
    const auto at = [this](ptrdiff_t position) {
      return file_.content.begin() + std::clamp<ptrdiff_t>(position, 0, std::ssize(file_.content));
    };
    line_ += offset >= offset_ ? std::count(at(offset_), at(offset), '\n')
                               : -std::count(at(offset), at(offset_), '\n');
    offset_ = offset;
    return line_;
  }

  std::string Where(pugi::xml_node node) {
    return fmt::format("{}:{}", file_.name, LineAt(node.offset_debug()));
  }

  absl::Status At(pugi::xml_node node, const absl::Status& status) {
    return status.ok() ? status : WithContext(Where(node), status);
  }

  void WriteLine(pugi::xml_node node, const std::string& line) {
    spec_.xml += line;
    spec_.xml += '\n';
    spec_.source_lines.insert(spec_.source_lines.end(),
                              1 + std::count(line.begin(), line.end(), '\n'),
                              LineAt(node.offset_debug()));
  }

  absl::Status Copy(pugi::xml_node node, int depth) {
    const std::string_view tag = node.name();
    if (tag == "config") return ReadSettings(node);
    RETURN_IF_ERROR(At(node, Inspect(node, depth)));
    std::string line = fmt::format("<{}", tag);
    for (const pugi::xml_attribute attribute : node.attributes()) {
      ASSIGN_OR_RETURN(const std::string value, ValueOf(node, attribute));
      line += fmt::format(" {}=\"{}\"", attribute.name(), value);
    }
    // SimGrid's grammar makes it optional, but its parser then fails on the empty default.
    if (tag == "link" && node.attribute("latency").empty()) line += " latency=\"0s\"";
    if (tag == "trace") {
      WriteLine(node, fmt::format("{}>{}</trace>", line, Escape(node.text().get())));
      return absl::OkStatus();
    }
    WriteLine(node, line + (node.first_child().empty() ? "/>" : ">"));
    for (const pugi::xml_node child : node.children()) {
      if (child.type() != pugi::node_element) {
        return At(child, BadInput("expected a tag, found the text {}", Quoted(child.value())));
      }
      RETURN_IF_ERROR(Copy(child, depth + 1));
    }
    if (!node.first_child().empty()) WriteLine(node, fmt::format("</{}>", tag));
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> ValueOf(pugi::xml_node node, pugi::xml_attribute attribute) {
    const std::string_view name = attribute.name();
    std::string value = attribute.value();
    if (Has(kUpperCaseAttributes, name)) absl::AsciiStrToUpper(&value);
    if (name == "routing") {
      const std::string_view nearest = Nearest(value, kZoneRoutings);
      if (EqualIgnoringCase(value, nearest)) value = nearest;
    }
    if (!NamesTraceFile(attribute)) return Escape(value);
    absl::StatusOr<InputFile> trace = source_.Read(value, file_.name);
    RETURN_IF_ERROR(At(node, trace.status()));
    if (spec_.first_trace.empty()) spec_.first_trace = Where(node);
    spec_.trace_files.push_back(std::move(trace->content));
    return TracePlaceholder(spec_.trace_files.size() - 1);
  }

  absl::Status Inspect(pugi::xml_node node, int depth) {
    const std::string_view tag = node.name();
    if (const int64_t most = source_.limits().nesting; depth > most) {
      return PastLimit("tags are nested", "{} levels (--max-nesting)", most);
    }
    if (tag == "include" || tag == "actor" || tag == "process") {
      return BadInput("<{}> has no place here; expected zones, hosts, links and routes", tag);
    }
    if (tag == "prop") InspectProperty(node);
    if (tag == "host" || tag == "peer") ++hosts_;
    if (tag == "cluster" || tag == "cabinet") RETURN_IF_ERROR(InspectCluster(node));
    if (tag == "link" || tag == "backbone") declared_links_.insert(node.attribute("id").value());
    if (tag == "link_ctn") named_links_.insert(node.attribute("id").value());
    if (tag == "trace_connect" && spec_.first_trace.empty()) spec_.first_trace = Where(node);
    has_bypass_ |= tag.starts_with("bypass");
    for (const char* end : {"gw_src", "gw_dst"}) {
      if (!node.attribute(end).empty()) spec_.gateways.emplace_back(node.attribute(end).value());
    }
    if (hosts_ > source_.limits().nodes) {
      return PastLimit("the platform is", "{} nodes (--max-nodes)", source_.limits().nodes);
    }
    if (hosts_ > limits::kPlatformHosts || links_ > limits::kPlatformLinks) {
      return PastLimit("the platform is", "{} hosts or {} links", limits::kPlatformHosts,
                       limits::kPlatformLinks);
    }
    return absl::OkStatus();
  }

  // Platforms for other simulators may mean something else by this property, so it is no error.
  void InspectProperty(pugi::xml_node node) {
    if (std::string_view(node.attribute("id").value()) != "memory") return;
    const absl::Status status = ParseNodeMemory(node.attribute("value").value()).status();
    if (!status.ok() && findings_.WantsWarning("memory property")) {
      findings_.Warn(
          fmt::format("{}: the property memory is ignored: {}", Where(node), MessageOf(status)));
    }
  }

  absl::Status InspectCluster(pugi::xml_node node) {
    const std::string id = node.attribute("id").value();
    const absl::StatusOr<ClusterShape> shape = ShapeOf(node);
    RETURN_IF_ERROR(WithContext(fmt::format("<{}> {}", node.name(), Quoted(id)), shape.status()));
    hosts_ += std::max(shape->hosts, shape->named_hosts);
    links_ += shape->links;
    if (shape->named_hosts > shape->hosts && findings_.WantsWarning("radical of " + id)) {
      findings_.Warn(fmt::format("{}: radical names {} hosts, but the topology has room for {}",
                                 Where(node), shape->named_hosts, shape->hosts));
    }
    if (std::string_view(node.name()) == "cluster") clusters_.push_back(*shape);
    return absl::OkStatus();
  }

  absl::Status ReadSettings(pugi::xml_node config) {
    for (const pugi::xml_node setting : config.children("prop")) {
      const std::string key = absl::StrReplaceAll(setting.attribute("id").value(), {{"_", "-"}});
      const char* text = setting.attribute("value").value();
      double value = 0;
      if (!Has(kSettings, key)) {
        if (!findings_.WantsWarning(key)) continue;
        findings_.Warn(fmt::format("{}: the setting {} is ignored; the nearest known one is \"{}\"",
                                   Where(setting), Quoted(key), Nearest(key, kSettings)));
      } else if (!absl::SimpleAtod(text, &value) || !(value >= 0 && std::isfinite(value))) {
        return At(setting, BadInput("{}: expected a number, found {}", key, Quoted(text)));
      } else if (key == kWindowSetting) {
        spec_.tcp_window_bytes = value > 0 ? value : kNever;
      } else {
        spec_.simgrid_settings[key] = value;
      }
    }
    return absl::OkStatus();
  }

  // A route that names a cluster's link, or goes around its routes, breaks the cluster's symmetry.
  void KeepUntouchedClusters() {
    if (has_bypass_) return;
    std::erase_if(named_links_,
                  [this](const std::string& link) { return declared_links_.contains(link); });
    const auto is_named = [this](const std::string& prefix) {
      const auto link = named_links_.lower_bound(prefix);
      return link != named_links_.end() && link->starts_with(prefix);
    };
    for (const ClusterShape& cluster : clusters_) {
      if (is_named(cluster.spec.zone + "_link_")) continue;
      if (!cluster.flat && (is_named("link_from_") || is_named("local_link_"))) continue;
      spec_.clusters.push_back(cluster.spec);
    }
  }

  // A route crosses the hosts' own links at both of its ends or at neither. One from an added
  // router to another cluster would cross them at one end, so the first cluster's links count as
  // shared.
  void TraceRoutesToAddedRouters() {
    const auto has_own_links = [this](const ClusterSpec& cluster) {
      return cluster.hosts_per_switch > 1 && !zones_with_added_routers_.contains(cluster.zone);
    };
    if (std::ranges::none_of(spec_.clusters, has_own_links)) return;
    for (ClusterSpec& cluster : spec_.clusters) {
      if (zones_with_added_routers_.contains(cluster.zone)) cluster.hosts_per_switch = 0;
    }
  }

  const InputFile& file_;
  InputSource& source_;
  Findings& findings_;
  PlatformSpec& spec_;
  ptrdiff_t offset_ = 0;
  ptrdiff_t line_ = 1;
  double hosts_ = 0;
  double links_ = 0;
  bool has_bypass_ = false;
  std::vector<ClusterShape> clusters_;
  std::set<std::string> declared_links_;
  std::set<std::string> named_links_;
  std::set<std::string> zones_with_added_routers_;
};

}  // namespace

absl::Status ReadPlatform(const InputFile& file, InputSource& source, Findings& findings,
                          PlatformSpec& spec) {
  const bool generated = IsTopology(file);
  if (!generated && !LooksLikeSlurmConf(file.content))
    return Reader(file, source, findings, spec).Read();
  spec.file = file.name;
  if (generated) {
    const JsonDocument document(file, findings);
    spec.xml = file.content;
    ReadGeneratedMachine(document.root(), spec);
  } else {
    ASSIGN_OR_RETURN(spec.inventory, ReadSlurmMachine(file, source, findings));
  }
  if (!spec.pfs_read_links.empty() || !spec.pfs_write_links.empty())
    findings.Warn(file.name +
                  ": the configuration's pfs links are ignored, since this machine has its own");
  return findings.status();
}

std::vector<std::string> ListTraceFiles(const InputFile& file) {
  std::vector<std::string> paths;
  pugi::xml_document document;
  if (IsTopology(file) || !Parse(file, document)) return paths;
  // Unlike a recursive walk, this needs no limit on the depth of the tags.
  document.document_element().find_node([&paths](pugi::xml_node node) {
    for (const pugi::xml_attribute attribute : node.attributes()) {
      if (NamesTraceFile(attribute)) paths.emplace_back(attribute.value());
    }
    return false;
  });
  return paths;
}

}  // namespace batchloop
