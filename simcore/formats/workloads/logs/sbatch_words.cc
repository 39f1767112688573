#include "simcore/formats/workloads/logs/sbatch_words.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <climits>

namespace batchloop {

namespace {

using enum OptionEffect;

constexpr size_t kUsualWords = 24;  // of a command

// Those of sbatch, and the few of srun and salloc that sacct often shows. "J/job-name=" has the
// short form -J, and needs a value. Any other option takes a value only after "=".
constexpr struct {
  OptionEffect effect;
  const char* options;
} kOptions[] = {
    {kRead,
     "A/account= C/constraint= c/cpus-per-task= cpus-per-gpu= d/dependency= exclusive G/gpus= "
     "gpus-per-node= gpus-per-task= gres= J/job-name= mem= mem-per-cpu= mem-per-gpu= mincpus= "
     "N/nodes= n/ntasks= ntasks-per-gpu= ntasks-per-node= p/partition= priority= q/qos= "
     "tasks-per-node= t/time= uid= wrap="},
    {kTiming,
     "a/array= b/begin= B/extra-node-info= gpus-per-socket= H/hold M/clusters= O/overcommit "
     "test-only thread-spec= tres-per-task="},
    {kShaping,
     "cores-per-socket= hint= ntasks-per-core= ntasks-per-socket= S/core-spec= sockets-per-node= "
     "threads-per-core="},
    {kOrdering, "deadline= nice no-requeue time-min="},
    {kForSlurm,
     "contiguous L/licenses= prefer= reservation= spread-job switches= tmp= w/nodelist= "
     "x/exclude="},
    {kPlacing, "batch= bb= bbf= F/nodefile= resources= segment="},
    {kNone,
     "acctg-freq= cluster-constraint= comment= container= container-id= cpu-bind= cpu-freq= "
     "D/chdir= delay-boot= e/error= export= export-file= extra= get-user-env gid= gpu-bind= "
     "gpu-freq= gres-flags= i/input= ignore-pbs k/no-kill kill-on-invalid-dep= m/distribution= "
     "mail-type= mail-user= mcs-label= mem-bind= mpi= network= o/output= open-mode= parsable "
     "profile= propagate pty Q/quiet reboot requeue s/oversubscribe signal= tres-bind= "
     "use-min-nodes v/verbose W/wait wait-all-nodes= wckey= x11"}};

struct KnownOption {
  std::string_view name;
  char letter = 0;
  bool needs_value = false;
  OptionEffect effect = kUnknown;
};

// Sorted by name.
const std::vector<KnownOption>& KnownOptions() {
  static const auto* const known = [] {
    auto* all = new std::vector<KnownOption>;
    for (const auto& [effect, options] : kOptions) {
      for (const absl::string_view entry : absl::StrSplit(options, ' ')) {
        KnownOption option{{entry.data(), entry.size()}, 0, entry.back() == '=', effect};
        if (option.needs_value) option.name.remove_suffix(1);
        if (entry[1] == '/') {
          option.letter = entry.front();
          option.name.remove_prefix(2);
        }
        all->push_back(option);
      }
    }
    std::ranges::sort(*all, {}, &KnownOption::name);
    return all;
  }();
  return *known;
}

// sbatch takes any start of a name that is unique.
const KnownOption* FindByName(std::string_view name) {
  const std::vector<KnownOption>& known = KnownOptions();
  const auto first = std::ranges::lower_bound(known, name, {}, &KnownOption::name);
  if (first == known.end() || !first->name.starts_with(name)) return nullptr;
  const bool is_unique = first + 1 == known.end() || !first[1].name.starts_with(name);
  return first->name == name || is_unique ? &*first : nullptr;
}

const KnownOption* FindByLetter(char letter) {
  static const auto by_letter = [] {
    std::array<const KnownOption*, UCHAR_MAX + 1> all{};
    for (const KnownOption& option : KnownOptions()) {
      if (option.letter != 0) all[static_cast<unsigned char>(option.letter)] = &option;
    }
    return all;
  }();
  return by_letter[static_cast<unsigned char>(letter)];
}

bool EndsWord(char sign) { return sign == ' ' || sign == '\t' || sign == '\r' || sign == '\n'; }
bool IsQuote(char sign) { return sign == '"' || sign == '\''; }

// Takes text off the start of `rest` and adds it to `word`: all between two quotes, or else all up
// to the next blank or quote.
void TakePartOfWord(std::string_view& rest, std::string& word) {
  const size_t closing =
      IsQuote(rest.front()) ? rest.find(rest.front(), 1) : std::string_view::npos;
  if (closing != std::string_view::npos) {
    word += rest.substr(1, closing - 1);
    rest.remove_prefix(closing + 1);
    return;
  }
  size_t length = 1;
  while (length < rest.size() && !EndsWord(rest[length]) && !IsQuote(rest[length])) ++length;
  word += rest.substr(0, length);
  rest.remove_prefix(length);
}

}  // namespace

std::vector<std::string> SplitCommand(std::string_view command) {
  std::vector<std::string> words;
  words.reserve(kUsualWords);
  while (!command.empty()) {
    if (EndsWord(command.front())) {
      command.remove_prefix(1);
      continue;
    }
    std::string& word = words.emplace_back();
    while (!command.empty() && !EndsWord(command.front())) TakePartOfWord(command, word);
  }
  return words;
}

std::vector<std::span<const std::string>> SplitIntoParts(std::span<const std::string> words) {
  const auto is_of_script = [](const SbatchOption& option) { return option.follows_script; };
  std::vector<std::span<const std::string>> parts;
  for (auto colon = std::ranges::find(words, ":"); colon != words.end();
       colon = std::ranges::find(words, ":")) {
    // One that comes after the script's name is the script's. An option in its place shows that.
    std::vector<std::string> probe(words.begin(), colon);
    probe.emplace_back("--quiet");
    if (std::ranges::any_of(FindSbatchOptions(probe), is_of_script)) break;
    parts.emplace_back(words.begin(), colon);
    words = {colon + 1, words.end()};
  }
  parts.push_back(words);
  return parts;
}

std::vector<SbatchOption> FindSbatchOptions(std::span<const std::string> words) {
  std::vector<SbatchOption> options;
  options.reserve(words.size());
  bool follows_script = false;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (word.size() < 2 || word.front() != '-' || word == "--") {
      follows_script = true;
      continue;
    }
    const bool is_long = word[1] == '-';
    // A long option's name ends at "=", and a short one's after its letter.
    const size_t end = is_long ? std::min(word.size(), word.find('=')) : 2;
    const KnownOption* known =
        is_long ? FindByName(word.substr(2, end - 2)) : FindByLetter(word[1]);
    std::string_view value = word.substr(end);
    if (value.starts_with('=')) value.remove_prefix(1);
    const bool has_next = end == word.size() && i + 1 < words.size();
    // Of an option that we do not know, the next word is the value unless it must be the script.
    const bool takes_next = known != nullptr
                                ? has_next && known->needs_value
                                : has_next && i + 2 < words.size() && words[i + 1][0] != '-';
    if (takes_next) value = words[++i];
    options.push_back({known != nullptr ? known->name : word.substr(0, end), value,
                       known != nullptr ? known->effect : kUnknown, is_long, follows_script});
  }
  return options;
}

}  // namespace batchloop
