// Gives a new function its `length` and `name` in one step. Added one by one, they make and drop a shape each time.

// For each kind of function, which the runtime's own fill before a program starts.
static JSShape *function_shapes[4];

static void keep_function_shape(JSShape *shape)
{
    JSShapeProperty *properties = get_shape_prop(shape);
    if (!shape->is_hashed || shape->prop_count != 2 ||
        properties[0].atom != JS_ATOM_length || properties[0].flags != JS_PROP_CONFIGURABLE ||
        properties[1].atom != JS_ATOM_name || properties[1].flags != JS_PROP_CONFIGURABLE)
        return;
    for (int index = 0; index < countof(function_shapes); index++) {
        if (!function_shapes[index])
            function_shapes[index] = js_dup_shape(shape);
        if (function_shapes[index]->proto == shape->proto)
            return;
    }
}

static bool name_by_known_shape(JSContext *ctx, JSObject *function, JSAtom name, int length)
{
    JSShape *empty = function->shape;
    for (int index = 0; index < countof(function_shapes) && empty->prop_count == 0; index++) {
        JSShape *known = function_shapes[index];
        if (known && known->proto == empty->proto && known->prop_size == empty->prop_size) {
            function->prop[0].u.value = js_int32(length);
            function->prop[1].u.value = JS_AtomToString(ctx, name);
            function->shape = js_dup_shape(known);
            js_free_shape(ctx->rt, empty);
            return true;
        }
    }
    return false;
}
