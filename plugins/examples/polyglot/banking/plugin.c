// The banking plugin checks the account, and makes the reference for the payment.
#include <ctype.h>

#include "wasmbus.h"

// Carries a remainder modulo 97 on through text, in which A is 10 and Z is 35. It is -1
// after any character but those, a digit or a space.
static int mod97(int rest, const char *text, size_t len) {
    for (size_t i = 0; i < len && rest >= 0; i++) {
        int c = toupper((unsigned char)text[i]);
        if (isdigit(c)) rest = (rest * 10 + c - '0') % 97;
        else if (isupper(c)) rest = (rest * 100 + c - 'A' + 10) % 97;
        else if (c != ' ') rest = -1;
    }
    return rest;
}

// With its first four characters moved to the end, an IBAN leaves a remainder of 1.
static bool is_iban(wb_str text) {
    return text.len >= 15 && mod97(mod97(0, text.ptr + 4, text.len - 4), text.ptr, 4) == 1;
}

static void debit(wb_ctx *cx) {
    wb_str iban = wb_as_text(wb_get(cx->body, "iban"));
    wb_str number = wb_as_text(wb_get(cx->body, "number"));
    int rest = mod97(mod97(0, number.ptr, number.len), "RF00", 4);

    // Only the first error counts, and it voids the result.
    if (!is_iban(iban)) {
        wb_fail_with(cx, (wb_error){.message = "the IBAN is mistyped", .code = "iban", .permanent = true});
    }
    if (rest < 0) wb_fail_permanent(cx, "an invoice's number has only letters and digits");
    wb_return(cx, WB_MAP({"reference", wb_textf("RF%02d%s", 98 - rest, number.ptr)},
                         {"cents", wb_get(wb_result(cx, "totals"), "gross")}));
}

void wasmbus_setup(wb_ctx *cx) { wb_handle(cx, "debit", "invoice.debit", debit); }
