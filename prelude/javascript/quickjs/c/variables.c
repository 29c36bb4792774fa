// The compiler finds a name by walking over a function's variables, so a long program takes quadratic time. These
// skip ahead by the hash table that QuickJS keeps for a function with many. The patch lets that hold a name at most
// twice, the earliest first, which is enough to tell whether it is unique.

// No variable before this one has the name.
static int earliest_candidate(JSFunctionDef *fd, JSAtom name)
{
    int earliest = fd->vars_htab ? find_var_htab(fd, name) : 0;
    return earliest < 0 ? fd->var_count : earliest;
}

static bool is_declared_once(JSFunctionDef *fd, JSAtom name)
{
    uint32_t mask = UINT32_MAX >> clz32(fd->var_count + fd->var_count / 5), count = 0;
    for (uint32_t at = hash32(name), step = 1; fd->vars_htab[at & mask] != UINT32_MAX; at += step++)
        count += fd->vars[fd->vars_htab[at & mask]].var_name == name;
    return count == 1;
}

// Where to start the walk over the lexical variables that `scope` sees, or -1 if none of them has the name.
static int first_visible_candidate(JSContext *ctx, JSFunctionDef *fd, JSAtom name, int scope)
{
    // A walk also emits the code for each `with`, and its end tells whether it was among the parameters.
    if (!fd->vars_htab || fd->has_parameter_expressions || find_var_htab(fd, JS_ATOM__with_) >= 0 || scope == 0)
        return fd->scopes[scope].first;
    int found = find_var_htab(fd, name);
    if (found < 0)
        return -1;
    if (!is_declared_once(fd, name))
        return fd->scopes[scope].first;
    int home = fd->vars[found].scope_level;
    return home > 0 && is_child_scope(ctx, fd, scope, home) ? found : -1;
}
