// What each call of a tool needs: a promise, and the place that it was made from.

// A promise with no resolving functions, which would cost more than it does.
JSValue belljar_new_promise(JSContext *ctx)
{
    JSValue promise = JS_NewObjectClass(ctx, JS_CLASS_PROMISE);
    JSPromiseData *state = JS_IsException(promise) ? NULL : js_mallocz(ctx, sizeof(*state));
    if (!state)
        abort();
    state->promise_state = JS_PROMISE_PENDING;
    state->promise_result = JS_UNDEFINED;
    init_list_head(&state->promise_reactions[0]);
    init_list_head(&state->promise_reactions[1]);
    JS_SetOpaqueInternal(promise, state);
    return promise;
}

// A reply is data, so nothing looks for a `then` in it.
void belljar_settle(JSContext *ctx, JSValueConst promise, JSValueConst value, bool is_rejection)
{
    fulfill_or_reject_promise(ctx, promise, value, is_rejection);
}

// The function that called `entry`, and in `offset` how far it has come. `undefined` if there is none.
JSValue belljar_caller_of(JSContext *ctx, JSValueConst entry, uint32_t *offset)
{
    JSStackFrame *frame = ctx->rt->current_stack_frame;
    while (frame && frame->cur_func != entry)
        frame = frame->prev_frame;
    // A tool that is handed to `map` was called from the line of the `map`.
    while (frame && (frame = frame->prev_frame)) {
        JSObject *function = JS_VALUE_GET_OBJ(frame->cur_func);
        if (js_class_has_bytecode(function->class_id) && frame->cur_pc) {
            *offset = frame->cur_pc - function->u.func.function_bytecode->byte_code_buf - 1;
            return js_dup(frame->cur_func);
        }
    }
    return JS_UNDEFINED;
}

// What `belljar_caller_of` gave, as a line of a stack trace. Only a call that fails pays for this.
JSValue belljar_describe_caller(JSContext *ctx, JSValueConst caller, uint32_t offset)
{
    if (!JS_IsObject(caller) || !js_class_has_bytecode(JS_VALUE_GET_OBJ(caller)->class_id))
        return js_empty_string(ctx->rt);
    JSFunctionBytecode *code = JS_VALUE_GET_OBJ(caller)->u.func.function_bytecode;
    int column, line = find_line_num(ctx, code, offset, &column);
    const char *name = get_func_name(ctx, caller);
    const char *file = code->filename ? JS_AtomToCString(ctx, code->filename) : NULL;
    DynBuf text;
    js_dbuf_init(ctx, &text);
    dbuf_printf(&text, "    at %s (%s:%d:%d)\n", name && *name ? name : "<anonymous>", file ? file : "", line, column);
    JSValue description = JS_NewStringLen(ctx, (char *)text.buf, text.size);
    dbuf_free(&text);
    JS_FreeCString(ctx, name);
    JS_FreeCString(ctx, file);
    return description;
}
