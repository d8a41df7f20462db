// Takes a stack through its life with the Node.js client, and prints what it saw. Usage: life.cjs inline|local
const { LocalWorkspace } = require("@pulumi/pulumi/automation");

async function main() {
    const token = process.env.TOKEN;
    const source =
        process.argv[2] === "inline" ? { projectName: "shop", program: require("./program.cjs") } : { workDir: "." };
    const stack = await LocalWorkspace.createOrSelectStack({ stackName: "test", ...source });
    await stack.setAllConfig({ title: { value: "a=b" }, token: { value: token, secret: true } });
    // What pulumi/actions passes by default.
    const options = { userAgent: "pulumi/actions@v6", color: "auto" };
    const events = [];
    const preview = await stack.preview(options);
    const up = await stack.up({ ...options, onEvent: (each) => events.push(each), message: "first" });
    const steps = events.filter((each) => each.resOutputsEvent).map((each) => each.resOutputsEvent.metadata);
    const [latest] = await stack.history(1);
    const seen = {
        preview: preview.changeSummary,
        up: up.summary.resourceChanges,
        stdout: preview.stdout + up.stdout,
        stderr: preview.stderr + up.stderr,
        steps: steps.map((each) => [each.op, each.type]),
        data: steps[0].new.inputs.data,
        events: JSON.stringify(events),
        id: up.outputs.id.value,
        isTokenSecret: up.outputs.token.secret,
        hasToken: up.outputs.token.value === token && latest.config["shop:token"].value === token,
        kind: up.summary.environment["exec.kind"],
        refresh: (await stack.refresh(options)).summary.resourceChanges,
        destroy: (await stack.destroy(options)).summary.resourceChanges,
        history: (await stack.history(2, 2)).map((each) => [each.version, each.kind, each.message]),
    };
    console.log(JSON.stringify(seen));
}

main();
