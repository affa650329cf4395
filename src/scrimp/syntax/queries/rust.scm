(function_item name: (_) @name body: (_) @body) @definition.function
(function_signature_item name: (_) @name) @definition.function
(struct_item name: (_) @name body: (_)? @body) @definition.type
(enum_item name: (_) @name body: (_) @body) @definition.type
(union_item name: (_) @name body: (_) @body) @definition.type
(trait_item name: (_) @name body: (_) @body) @definition.type
(type_item name: (_) @name) @definition.type
(impl_item type: (generic_type type: (_) @name) body: (_) @body) @definition.class
(impl_item type: [(type_identifier) (scoped_type_identifier) (reference_type) (primitive_type)] @name body: (_) @body) @definition.class
(mod_item name: (_) @name body: (_) @body) @definition.module
(const_item name: (_) @name) @definition.constant
(static_item name: (_) @name) @definition.constant
(macro_definition name: (_) @name) @definition.macro

(call_expression
  function: [(identifier) @reference (field_expression field: (_) @reference) (scoped_identifier name: (_) @reference)])
(macro_invocation macro: (identifier) @reference)
(struct_expression name: (type_identifier) @reference)
(impl_item trait: (type_identifier) @reference)

(use_declaration
  argument: [
    (identifier) @import
    (scoped_identifier) @import
    (scoped_use_list path: (_) @import)
    (use_as_clause path: (_) @import)
    (use_wildcard (_) @import)
  ])
(mod_item name: (_) @import !body)
