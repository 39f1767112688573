#include "simcore/formats/platforms/sacctmgr_file.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr std::string_view kOriginMark = "# from: ";

// sacctmgr takes the beginning of a word for the word.
struct SacctmgrWord {
  std::string_view word;
  size_t shortest;
  std::string_view meaning;  // empty for a command that changes nothing that a run uses
};

constexpr SacctmgrWord kSacctmgrVerbs[] = {
    {"add", 3, "add"},       {"create", 3, "add"},    {"modify", 1, "modify"},
    {"update", 1, "modify"}, {"delete", 3, "delete"}, {"remove", 3, "delete"},
    {"load", 2, "load"},     {"exit", 4, "exit"},     {"quit", 4, "exit"},
    {"list", 3, ""},         {"show", 3, ""},         {"dump", 3, ""},
    {"archive", 3, ""},      {"clear", 3, ""},        {"associations", 3, ""},
    {"oneliner", 1, ""},     {"quiet", 4, ""},        {"verbose", 4, ""},
    {"version", 4, ""},      {"help", 2, ""},         {"reconfigure", 4, ""},
    {"rollup", 2, ""},       {"ping", 4, ""}};

constexpr SacctmgrWord kSacctmgrEntities[] = {{"accounts", 1, "account"},
                                              {"acct", 4, "account"},
                                              {"clusters", 2, "cluster"},
                                              {"qos", 1, "qos"},
                                              {"users", 1, "user"}};

constexpr SacctmgrWord kDumpRecords[] = {{"cluster", 7, "cluster"}, {"machine", 7, "cluster"},
                                         {"parent", 6, "parent"},   {"account", 7, "account"},
                                         {"project", 7, "account"}, {"user", 4, "user"},
                                         {"qos", 3, "qos"}};

// What a dump has that schedules no job. Not every version of `sacctmgr add` takes these.
constexpr std::string_view kDumpRemarks[] = {"AdminLevel",   "Classification", "Comment",
                                             "Coordinator",  "DefaultWCKey",   "Description",
                                             "Organization", "WCKeys"};

bool Abbreviates(std::string_view text, std::string_view word, size_t shortest) {
  return text.size() >= shortest && EqualIgnoringCase(text, word.substr(0, text.size()));
}

const SacctmgrWord* FindSacctmgrWord(std::string_view text, std::span<const SacctmgrWord> words) {
  const auto found = std::ranges::find_if(words, [text](const SacctmgrWord& known) {
    return Abbreviates(text, known.word, known.shortest);
  });
  return found != words.end() ? &*found : nullptr;
}

void AppendListed(const std::string& word, std::vector<std::string>& items) {
  const std::string list = absl::AsciiStrToLower(word.substr(word.find('=') + 1));
  for (const absl::string_view item : absl::StrSplit(list, ',', absl::SkipWhitespace()))
    items.emplace_back(absl::StripAsciiWhitespace(item));
}

// Splits at the characters `ends`, except within quotes, up to a comment. A dump does not escape an
// apostrophe in a description, so a quote closes only where a value can end.
std::vector<std::string> SacctmgrWordsOf(std::string_view line, std::string_view ends) {
  std::vector<std::string> words(1);
  char quote = 0;
  for (size_t i = 0; i < line.size() && (quote != 0 || line[i] != '#'); ++i) {
    const char letter = line[i];
    const size_t next = ends == ":" ? line.find_first_not_of(" \t", i + 1) : i + 1;
    const bool may_close = ends != ":" || next >= line.size() || line[next] == ':' ||
                           line[next] == '#' || line[next] == ',';
    if (quote == 0 && (letter == '"' || letter == '\'')) {
      quote = letter;
    } else if (quote != 0 && letter == quote && may_close) {
      quote = 0;
    } else if (quote == 0 && ends.find(letter) != std::string_view::npos) {
      words.emplace_back();
    } else {
      words.back() += letter;
    }
  }
  for (std::string& word : words) absl::StripAsciiWhitespace(&word);
  std::erase(words, "");
  return words;
}

// The fields of a dump's line. A colon also stands before a type, as in GrpTRES=gres/gpu:a100=1.
std::vector<std::string> FieldsOfDump(std::string_view line) {
  std::vector<std::string> fields;
  bool lacks_amount = false;
  for (const std::string& part : SacctmgrWordsOf(line, ":")) {
    if (lacks_amount) {
      fields.back() += ":" + part;
    } else {
      fields.push_back(part);
    }
    const std::string field = absl::AsciiStrToLower(fields.back());
    lacks_amount = field.substr(0, field.find('=')).find("tres") != std::string::npos &&
                   fields.size() > 1 &&
                   field.find('/', field.find_last_of("=,")) != std::string::npos;
  }
  return fields;
}

bool NamesRecords(const std::string& word, const std::string& entity) {
  if (FindSacctmgrWord(entity, kSacctmgrEntities) == nullptr) return false;
  if (word.find('=') == std::string::npos || HasSacctmgrKey(word, "names", 1)) return true;
  const SacctmgrWord* key = FindSacctmgrWord(word.substr(0, word.find('=')), kSacctmgrEntities);
  return key != nullptr && key->meaning == entity;
}

class SacctmgrReader {
 public:
  // `source` has the files that a script loads. It is null for a text that has been joined.
  explicit SacctmgrReader(InputSource* source) : source_(source) {}

  const std::string& joined() const { return joined_; }

  absl::Status Read(const InputFile& file, bool may_load) {
    const std::string content =
        absl::StrReplaceAll(file.content, {{"\u00a0", " "}, {"\r\n", "\n"}, {"\r", "\n"}}) + "\n";
    std::string line;
    std::string stated_origin;
    size_t number = 0;
    for (const absl::string_view part : absl::StrSplit(content, '\n')) {
      ++number;
      line += std::string(absl::StripTrailingAsciiWhitespace(part));
      if (line.ends_with('\\')) {
        line.pop_back();
        continue;
      }
      if (source_ == nullptr && line.starts_with(kOriginMark)) {
        stated_origin = std::exchange(line, "").substr(kOriginMark.size());
        continue;
      }
      origin_ = stated_origin.empty() ? fmt::format("{}:{}", file.name, number) : stated_origin;
      const std::string place = origin_;
      RETURN_IF_ERROR(
          WithContext(place, ReadLine(std::exchange(line, ""), may_load ? file.name : "")));
      if (has_quit_) break;
    }
    return absl::OkStatus();
  }

  // Older dumps name QOS without defining them, and a QOS may preempt one that comes later. So all
  // that the dump names are made first.
  std::vector<SacctmgrCommand> Finish(const std::string& path, std::vector<std::string>& warnings) {
    for (const SacctmgrCommand& command : commands_) {
      if (!command.Is("add", "qos")) continue;
      for (const std::string& name : command.names) qos_of_dump_.erase(name);
    }
    qos_of_dump_.erase("normal");
    if (qos_of_dump_.empty()) return std::move(commands_);
    commands_.insert(commands_.begin(),
                     {path, "add", "qos", {qos_of_dump_.begin(), qos_of_dump_.end()}});
    std::erase_if(qos_of_dump_, [this](const auto& name) { return defined_qos_.contains(name); });
    if (!qos_of_dump_.empty())
      warnings.push_back(fmt::format(
          "{} does not define the QOS {}, so each has no priority and no limits; put lines such as "
          "`add qos {} Priority=10` at its top",
          path, fmt::join(qos_of_dump_, ", "), *qos_of_dump_.begin()));
    return std::move(commands_);
  }

 private:
  // `script` is the file's name, or empty in a file that another has loaded.
  absl::Status ReadLine(const std::string& line, const std::string& script) {
    std::vector<std::string> words = SacctmgrWordsOf(line, " \t");
    if (words.empty()) return absl::OkStatus();
    const SacctmgrWord* record = FindSacctmgrWord(words[0], kDumpRecords);
    if (record != nullptr && words.size() > 1 && words[1] == "-") {
      Join(line);
      return ReadRecord(record->meaning, FieldsOfDump(line.substr(line.find('-') + 1)));
    }
    // A shell script has the program and its flags on each line.
    std::erase_if(words, [](const std::string& word) { return word.starts_with('-'); });
    if (!words.empty() && words[0] == "sudo") words.erase(words.begin());
    if (!words.empty() && ("/" + words[0]).ends_with("/sacctmgr")) words.erase(words.begin());
    const SacctmgrWord* verb = words.empty() ? nullptr : FindSacctmgrWord(words[0], kSacctmgrVerbs);
    if (verb == nullptr)
      return BadInput("expected a command of sacctmgr or a line of `sacctmgr dump`, found {}",
                      Quoted(line));
    has_quit_ = verb->meaning == "exit";
    if (has_quit_ || verb->meaning.empty()) return absl::OkStatus();
    if (words.size() == 1) return BadInput("expected more after {}", Quoted(words[0]));
    if (verb->meaning == "load") return Load(words, script);
    Join(line);
    ReadCommand(verb->meaning, words);
    return absl::OkStatus();
  }

  void Join(const std::string& line) {
    const std::string origin = absl::StrReplaceAll(origin_, {{"\n", " "}, {"\r", " "}});
    joined_ += fmt::format("{}{}\n{}\n", kOriginMark, origin, line);
  }

  absl::Status Load(const std::vector<std::string>& words, const std::string& script) {
    const auto file = std::find_if(words.begin() + 1, words.end(), [](const std::string& word) {
      return HasSacctmgrKey(word, "file", 1) ||
             (word.find('=') == std::string::npos && !Abbreviates(word, "clean", 3));
    });
    if (script.empty()) return BadInput("expected a dump, which loads no other file");
    if (file == words.end()) return BadInput("expected a file to load");
    ASSIGN_OR_RETURN(const InputFile dump,
                     source_->Read(file->substr(file->find('=') + 1), script));
    return Read(dump, false);
  }

  void ReadCommand(std::string_view verb, const std::vector<std::string>& words) {
    const SacctmgrWord* entity = FindSacctmgrWord(words[1], kSacctmgrEntities);
    SacctmgrCommand command{
        origin_, std::string(verb),
        entity != nullptr ? std::string(entity->meaning) : absl::AsciiStrToLower(words[1])};
    const bool adds = verb == "add";
    bool sets = adds;
    for (const std::string& word : std::span(words).subspan(2)) {
      if (EqualIgnoringCase(word, "where") || EqualIgnoringCase(word, "set")) {
        sets = adds || EqualIgnoringCase(word, "set");
      } else if ((adds || !sets) && NamesRecords(word, command.entity)) {
        AppendListed(word, command.names);
      } else {
        (sets ? command.settings : command.conditions).push_back(word);
      }
    }
    commands_.push_back(std::move(command));
  }

  absl::Status ReadRecord(std::string_view entity, std::vector<std::string> fields) {
    if (fields.empty()) return BadInput("expected a name after the dash");
    const std::string name = absl::AsciiStrToLower(fields.front());
    if (entity == "parent") {
      parent_ = name;
      return absl::OkStatus();
    }
    fields.erase(fields.begin());
    std::erase_if(fields, [&](const std::string& field) { return !Matters(entity, field); });
    for (const char* key : {"QOSLevel", "DefaultQOS", "Preempt"}) {
      for (const std::string& qos : SacctmgrValues(fields, key, 3))
        qos_of_dump_.insert(qos.substr(qos.starts_with('+') || qos.starts_with('-') ? 1 : 0));
    }
    SacctmgrCommand command{origin_, "add", std::string(entity), {name}, {}, std::move(fields)};
    if (entity == "qos") {
      qos_of_dump_.insert(name);
      defined_qos_.insert(name);
      command.verb = "modify";
    } else if (entity == "user" && name == "root" && parent_ == "root") {
      command.verb = "modify";  // Every cluster has this association.
      command.conditions = {"account=root"};
      std::erase_if(command.settings,
                    [](const auto& word) { return HasSacctmgrKey(word, "DefaultAccount", 8); });
    } else if (entity != "cluster") {
      command.settings.push_back((entity == "user" ? "account=" : "parent=") + parent_);
    }
    if (command.verb == "add" || !command.settings.empty()) commands_.push_back(std::move(command));
    return absl::OkStatus();
  }

  bool Matters(std::string_view entity, const std::string& field) const {
    // A dump repeats a user's default under each account, and `add` would join the user to both.
    if (HasSacctmgrKey(field, "DefaultAccount", 8))
      return EqualIgnoringCase(field.substr(field.find('=') + 1), parent_);
    if (field.ends_with('=') || (entity != "qos" && HasSacctmgrKey(field, "Flags", 5)))
      return false;
    return std::ranges::none_of(
        kDumpRemarks, [&field](std::string_view key) { return HasSacctmgrKey(field, key, 4); });
  }

  InputSource* source_;
  std::string joined_;
  std::vector<SacctmgrCommand> commands_;
  std::string origin_;
  std::string parent_ = "root";
  std::set<std::string> qos_of_dump_;  // all that its lines name
  std::set<std::string> defined_qos_;  // those that have a line of their own
  bool has_quit_ = false;
};

}  // namespace

std::vector<std::string> SacctmgrCommand::Words() const {
  std::vector<std::string> words = {verb, entity};
  if (verb != "add" && !(names.empty() && conditions.empty())) words.emplace_back("where");
  if (!names.empty()) words.push_back(fmt::format("name={}", fmt::join(names, ",")));
  words.insert(words.end(), conditions.begin(), conditions.end());
  if (verb != "add" && !settings.empty()) words.emplace_back("set");
  words.insert(words.end(), settings.begin(), settings.end());
  return words;
}

bool HasSacctmgrKey(std::string_view word, std::string_view key, size_t shortest) {
  return word.find('=') != std::string_view::npos &&
         Abbreviates(word.substr(0, word.find_first_of("+-=")), key, shortest);
}

std::vector<std::string> SacctmgrValues(const std::vector<std::string>& words, std::string_view key,
                                        size_t shortest) {
  std::vector<std::string> values;
  for (const std::string& word : words) {
    if (HasSacctmgrKey(word, key, shortest)) AppendListed(word, values);
  }
  return values;
}

absl::StatusOr<std::string> JoinSacctmgrFiles(const InputFile& file, InputSource& source) {
  SacctmgrReader reader(&source);
  RETURN_IF_ERROR(reader.Read(file, true));
  if (reader.joined().empty())
    return BadInput("{}: expected accounts, users or QOS, found none", file.name);
  return reader.joined();
}

absl::StatusOr<std::vector<SacctmgrCommand>> ReadSacctmgrFile(const InputFile& file,
                                                              std::vector<std::string>& warnings) {
  SacctmgrReader reader(nullptr);
  RETURN_IF_ERROR(reader.Read(file, false));
  return reader.Finish(file.name, warnings);
}

}  // namespace batchloop
