// Tells what kind of file this is. The kinds that people bring in place of a table are known only
// so that their refusal can name the format and the way forward.
#pragma once

#include <string_view>

namespace gov::cli {

// Whether a file that starts with these bytes is a Python pickle.
bool is_pickle(std::string_view start);

// The refusal for a file that starts with these bytes, or null if they may be text.
const char *binary_format_refusal(std::string_view start);

// The refusal for a text file that has this line and no header, or null if the line tells nothing.
const char *text_format_refusal(std::string_view line);

// Whether a line of this text is a log's header.
bool has_log_header(std::string_view text);

} // namespace gov::cli
