#include <algorithm>
#include <string>
#include <vector>

#include "wasmbus.h"

// This is set only if the module's constructors run.
static const std::string separator(3, '.');

void wasmbus_setup(wb_ctx *setup) {
    wb_handle(setup, "sort", "words.sort", [](wb_ctx *cx) {
        std::vector<std::string> words;
        for (wb_iter it = wb_items(wb_get(cx->body, "words")); wb_next(&it);) {
            words.emplace_back(wb_as_text(it.value).ptr);
        }
        std::sort(words.begin(), words.end());
        std::string text;
        for (const std::string &word : words) text += (text.empty() ? "" : separator) + word;
        wb_return(cx, WB_MAP({"sorted", WB_ARRAY(wb_text(text.c_str()))}));
    });
}
