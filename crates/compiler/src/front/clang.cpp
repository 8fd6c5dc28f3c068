// The call into clang. All decisions are made by `clang.rs`, which also supplies every file.

#include <clang/AST/Attr.h>
#include <clang/AST/DynamicRecursiveASTVisitor.h>
#include <clang/Basic/DiagnosticLex.h>
#include <clang/CodeGen/ModuleBuilder.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Lex/Preprocessor.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/VirtualFileSystem.h>

using namespace llvm;

namespace {

struct Contents {
    const char* text;  // followed by a NUL
    size_t size;
    uint64_t identity;  // the same for all paths to one file
};

struct Host {
    void* state;
    bool (*read)(void* state, const char* path, size_t size, Contents* contents);
    void (*log)(void* state, const char* text, size_t size);
};

vfs::Status make_status(const Twine& path, sys::fs::file_type type, uint64_t id, size_t size) {
    return {path, {uint64_t(type), id}, {}, 0, 0, size, type, sys::fs::all_read};
}

struct HostFile : vfs::File {
    std::string path;
    Contents contents;

    ErrorOr<vfs::Status> status() override {
        return make_status(path, sys::fs::file_type::regular_file, contents.identity, contents.size);
    }
    ErrorOr<std::unique_ptr<MemoryBuffer>> getBuffer(const Twine&, int64_t, bool, bool) override {
        return MemoryBuffer::getMemBuffer({contents.text, contents.size}, path);
    }
    std::error_code close() override { return {}; }
};

// Every folder exists here, so the host hears of each place where a header is sought.
struct HostFileSystem : vfs::FileSystem {
    const Host& host;

    explicit HostFileSystem(const Host& host) : host(host) {}
    ErrorOr<vfs::Status> status(const Twine& path) override {
        return make_status(path, sys::fs::file_type::directory_file, hash_value(path.str()), 0);
    }
    ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const Twine& path) override {
        auto file = std::make_unique<HostFile>();
        file->path = path.str();
        if (!host.read(host.state, file->path.data(), file->path.size(), &file->contents))
            return std::errc::no_such_file_or_directory;
        return file;
    }
    vfs::directory_iterator dir_begin(const Twine&, std::error_code&) override { return {}; }
    std::error_code setCurrentWorkingDirectory(const Twine&) override { return {}; }
    ErrorOr<std::string> getCurrentWorkingDirectory() const override { return std::string("/"); }
};

struct HostLog : raw_ostream {
    const Host& host;

    explicit HostLog(const Host& host) : raw_ostream(/*unbuffered=*/true), host(host) {}
    void write_impl(const char* text, size_t size) override { host.log(host.state, text, size); }
    uint64_t current_pos() const override { return 0; }
};

// Clang emits no body for a C99 `inline` function that is also `noinline`.
struct KeepInlineBodies : clang::ASTConsumer {
    bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
        for (clang::Decl* declaration : group)
            if (auto* function = dyn_cast<clang::FunctionDecl>(declaration))
                if (function->isInlined()) function->dropAttr<clang::NoInlineAttr>();
        return true;
    }
};

// Clang 22 builds a vector literal by reusing the shuffles that its parts made, and may take a folded
// constant for such a shuffle. It does so only for bare swizzles, so they get parentheses.
struct ParenthesiseSwizzles : clang::ASTConsumer, clang::DynamicRecursiveASTVisitor {
    clang::ASTContext* context = nullptr;

    void Initialize(clang::ASTContext& given) override {
        context = &given;
        ShouldVisitImplicitCode = ShouldVisitTemplateInstantiations = true;
    }
    bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
        for (clang::Decl* declaration : group) TraverseDecl(declaration);
        return true;
    }
    bool VisitInitListExpr(clang::InitListExpr* list) override {
        if (list->isSemanticForm() && list->getType()->isVectorType())
            for (unsigned index = 0; index < list->getNumInits(); index++)
                if (auto* part = dyn_cast_or_null<clang::ExtVectorElementExpr>(list->getInit(index)))
                    list->setInit(index, new (*context) clang::ParenExpr(part->getBeginLoc(),
                                                                         part->getEndLoc(), part));
        return true;
    }
};

// Warns of a pragma for an extension that is not offered. Each one that is has a macro.
struct CheckExtensions : clang::PPCallbacks {
    clang::Preprocessor& preprocessor;

    explicit CheckExtensions(clang::Preprocessor& preprocessor) : preprocessor(preprocessor) {}
    void PragmaOpenCLExtension(clang::SourceLocation place, const clang::IdentifierInfo* name,
                               clang::SourceLocation, unsigned) override {
        if (name->getName() != "all" && !name->hasMacroDefinition())
            preprocessor.Diag(place, clang::diag::pp_hash_warning)
                << ("the extension '" + name->getName() + "' is not offered").str();
    }
};

// On spir64 clang knows only the register constraint `r`, so those of inline PTX become that.
struct AdmitPtxConstraints {
    bool in_assembly = false;

    void operator()(const clang::Token& token) {
        if (token.isOneOf(clang::tok::kw_asm, clang::tok::semi))
            in_assembly = token.is(clang::tok::kw_asm);
        if (!in_assembly || token.isNot(clang::tok::string_literal)) return;
        StringRef text(token.getLiteralData(), token.getLength());
        for (StringRef plain : {R"("r")", R"("=r")", R"("+r")", R"("=&r")", R"("+&r")"})
            if (text.drop_back(2) == plain.drop_back(2) && StringRef("cdfhl").contains(text.end()[-2]))
                const_cast<clang::Token&>(token).setLiteralData(plain.data());
    }
};

// Clang's IR generator without the back end that its own actions attach.
struct EmitModule : clang::ASTFrontendAction {
    LLVMContext& context;
    clang::CodeGenerator* generator = nullptr;
    std::unique_ptr<Module> module;

    explicit EmitModule(LLVMContext& context) : context(context) {}
    std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                          StringRef name) override {
        auto& preprocessor = compiler.getPreprocessor();
        preprocessor.addPPCallbacks(std::make_unique<CheckExtensions>(preprocessor));
        preprocessor.setTokenWatcher(AdmitPtxConstraints());
        auto owned = clang::CreateLLVMCodeGen(compiler, name, context);
        generator = owned.get();
        std::vector<std::unique_ptr<clang::ASTConsumer>> consumers;
        consumers.push_back(std::make_unique<KeepInlineBodies>());
        consumers.push_back(std::make_unique<ParenthesiseSwizzles>());
        consumers.push_back(std::move(owned));
        return std::make_unique<clang::MultiplexConsumer>(std::move(consumers));
    }
    void EndSourceFileAction() override { module = generator->ReleaseModule(); }
};

}  // namespace

// The linker sends calls of `TargetExtType::get` here, so that images, samplers and events are
// plain pointers from the start. Clang has no option for that on spir64.
extern "C" Type* OPAQUE_TYPE_WRAPPER(LLVMContext& context) { return PointerType::get(context, 0); }

// Runs `clang -cc1 arguments`. Returns null after an error.
extern "C" Module* ferrule_clang(LLVMContext* context, const char* const* arguments, size_t count,
                                 const Host* host) {
    HostLog log(*host);
    clang::DiagnosticOptions options;
    clang::TextDiagnosticPrinter printer(log, options);
    clang::DiagnosticsEngine diagnostics(clang::DiagnosticIDs::create(), options, &printer, false);

    clang::CompilerInstance compiler;
    if (!clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), {arguments, count},
                                                   diagnostics))
        return nullptr;
    compiler.setVirtualFileSystem(makeIntrusiveRefCnt<HostFileSystem>(*host));
    compiler.setVerboseOutputStream(log);
    compiler.createDiagnostics(new clang::TextDiagnosticPrinter(log, compiler.getDiagnosticOpts()));

    EmitModule action(*context);
    return compiler.ExecuteAction(action) ? action.module.release() : nullptr;
}
