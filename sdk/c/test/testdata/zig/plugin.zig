const wb = @cImport(@cInclude("wasmbus.h"));

fn greet(cx: [*c]wb.wb_ctx) callconv(.c) void {
    const name = wb.wb_as_text(wb.wb_get(cx.*.body, "name"));
    wb.wb_return(cx, wb.wb_textf("Hello, %s!", name.ptr));
}

export fn wasmbus_setup(cx: *wb.wb_ctx) void {
    _ = wb.wb_handle(cx, "greet", "user.greet", greet);
}
